package org.apache.iceberg.rest;

import java.net.InetSocketAddress;
import java.util.Map;
import java.util.Properties;
import java.util.function.Consumer;
import org.apache.iceberg.CatalogUtil;
import org.apache.iceberg.FileScanTask;
import org.apache.iceberg.Scan;
import org.apache.iceberg.rest.responses.LoadTableResponse;
import org.eclipse.jetty.ee10.servlet.ServletContextHandler;
import org.eclipse.jetty.ee10.servlet.ServletHolder;
import org.eclipse.jetty.server.Server;

/**
 * Apache's REST servlet on the loopback interface. It takes a port, and the properties of its JDBC catalog on standard
 * input. A table's property "planning" makes it demand server-side plans: "whole", "paged" or "async".
 */
public class ReferenceServer {
  public static void main(String[] args) throws Exception {
    Properties given = new Properties();
    given.load(System.in);
    Map<String, String> properties = new java.util.HashMap<>();
    given.forEach((name, value) -> properties.put((String) name, (String) value));

    RESTCatalogAdapter adapter =
        new RESTCatalogAdapter(CatalogUtil.buildIcebergCatalog("reference", properties, null)) {
          // The tests plan one table at a time.
          private volatile String planning = "whole";

          @Override
          protected PlanningBehavior planningBehavior() {
            return new PlanningBehavior() {
              @Override
              public int numberFileScanTasksPerPlanTask() {
                return planning.equals("whole") ? 100 : 1;
              }

              @Override
              public boolean shouldPlanTableScanAsync(Scan<?, FileScanTask, ?> scan) {
                return planning.equals("async");
              }
            };
          }

          @Override
          public <T extends RESTResponse> T handleRequest(
              Route route,
              Map<String, String> vars,
              HTTPRequest request,
              Class<T> type,
              Consumer<Map<String, String>> headers) {
            T response = super.handleRequest(route, vars, request, type, headers);
            if (response instanceof LoadTableResponse loaded
                && loaded.tableMetadata().properties().containsKey("planning")) {
              planning = loaded.tableMetadata().properties().get("planning");
              loaded.config().put("scan-planning-mode", "server");
            }
            return response;
          }
        };

    ServletContextHandler context = new ServletContextHandler();
    context.addServlet(new ServletHolder(new RESTCatalogServlet(adapter)), "/*");
    Server server = new Server(new InetSocketAddress("127.0.0.1", Integer.parseInt(args[0])));
    server.setHandler(context);
    server.start();
    System.out.println("ready");
    server.join();
  }
}
